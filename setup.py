"""Builds every ``.pyx`` under ``streamlearn/`` as an extension of the same name.

``STREAMLEARN_BUILD`` picks a variant: ``portable`` leaves out the run-time SIMD dispatch, and
``checked`` adds bounds checks and AddressSanitizer. Each is built in ``build/<variant>``.
"""

import os
import re
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No contraction and no fast-math: every instruction set then rounds in the same way.
EXACT = ["-fopenmp-simd", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
SANITIZE = ["-fsanitize=address", "-fno-omit-frame-pointer"]
VARIANTS = {
    "release": ["-O3", "-g0"],
    "portable": ["-O3", "-g0", "-DSL_PORTABLE"],
    "checked": ["-O1", "-g1", "-DSL_PORTABLE", *SANITIZE],
}
SHARED_RUNTIME = "streamlearn._core._cyutility"

# Most of Cython's output runs once, or only to save and load: modules' and objects' set-up, and the
# accessors of fields. Optimising it would double the time of a build, so it is marked as cold.
COLD_FUNCTION = re.compile(
    r"^static (?=[^(=;]*\b(__pyx_(pymod_|[gs]etprop_|tp_(clear|traverse|dealloc)_)\w+"
    r"|__Pyx_(modinit_|Init|CreateCodeObjects)\w*"
    r"|__pyx_(p[wf]|f)_\w+(__init__|__[gs]et__|__del__|after_load))\()",
    re.MULTILINE,
)
COLD_MACRO = """\
#if defined(__GNUC__) && !defined(__clang__)
#define SL_COLD __attribute__((optimize("O0")))
#else
#define SL_COLD
#endif
"""

variant = os.environ.get("STREAMLEARN_BUILD", "release")
if variant not in VARIANTS:
    sys.exit(f"STREAMLEARN_BUILD must be one of {', '.join(VARIANTS)}, not {variant!r}")
checked = variant == "checked"
package, folder = Path("streamlearn"), f"build/{variant}"


def extension(name: str, source: Path) -> Extension:
    headers = {*source.parent.glob("*.h"), *(package / "_core").glob("*.h")}
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=["."],
        depends=sorted(header.as_posix() for header in headers),
        extra_compile_args=[] if sys.platform == "win32" else EXACT + VARIANTS[variant],
        extra_link_args=SANITIZE if checked else [],
    )


class BuildExtensions(build_ext):
    def build_extension(self, extension: Extension) -> None:
        source = Path(extension.sources[0])
        code = source.read_text("utf-8")
        if not code.startswith(COLD_MACRO):
            source.write_text(COLD_MACRO + COLD_FUNCTION.sub("static SL_COLD ", code), "utf-8")
        super().build_extension(extension)

    def copy_extensions_to_source(self) -> None:
        """Even over newer files, which may be another variant's."""
        self.force = True
        super().copy_extensions_to_source()


extensions = [extension(SHARED_RUNTIME, package / "_core" / "_cyutility.c")]
extensions += [
    extension(".".join(source.with_suffix("").parts), source)
    for source in sorted(package.rglob("*.pyx"))
]

if __name__ == "__main__":  # cythonize's workers may import this file
    setup(
        ext_modules=cythonize(
            extensions,
            nthreads=os.cpu_count(),
            build_dir=folder,
            shared_utility_qualified_name=SHARED_RUNTIME,
            compiler_directives={
                "language_level": 3,
                "auto_pickle": False,
                "boundscheck": checked,
                "initializedcheck": checked,
                "wraparound": False,
                "cdivision": True,
            },
        ),
        cmdclass={"build_ext": BuildExtensions},
        options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
    )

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
    "release": ["-O3", "-g0", "-Wno-all"],
    "portable": ["-O3", "-g0", "-Wno-all", "-DSL_PORTABLE"],
    "checked": ["-O1", "-g1", "-DSL_PORTABLE", *SANITIZE],
}
SHARED_RUNTIME = "streamlearn._core._cyutility"

# Most of Cython's output is not arithmetic, and optimising all of it would double a build's time.
C_FUNCTION = re.compile(r"^static [^(=;\n]*?(?P<name>\w+)\(.*\) \{\n(?:[^}\n].*\n|\n)*\}", re.M)
RUNS_SELDOM = re.compile(
    r"__pyx_(pymod_|[gs]etprop_|tp_(clear|traverse|dealloc)_)"
    r"|__Pyx_\w*([Ii]nit_|Init[A-Z]|CreateCode|Decompress|Import|Large|Enum_|Traceback|Raise|Err_)"
    r"|\w+(__init__|__[gs]et__|__del__|after_load)$"
)
LEVEL_MACRO = """\
#if defined(__GNUC__) && !defined(__clang__)
#define SL_OPTIMIZE(level) __attribute__((optimize(level)))
#else
#define SL_OPTIMIZE(level)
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


def with_level(function: re.Match[str]) -> str:
    """Set-up code is not optimised, and other code on Python objects only lightly."""
    name, code = function["name"], function[0]
    if code.startswith("static CYTHON_INLINE"):
        return code
    is_loop = "for (__pyx_t_" in code or "while (1)" in code
    calls_python = code.count("__Pyx_GetModuleGlobalName") > 2  # NumPy, mostly, which is slower
    if RUNS_SELDOM.match(name) or (calls_python and not is_loop):
        return f"SL_OPTIMIZE(0) {code}"
    holds_objects = name.startswith("__Pyx_") or "__Pyx_RefNannySetupContext" in code
    return f"SL_OPTIMIZE(1) {code}" if holds_objects else code


class BuildExtensions(build_ext):
    def build_extension(self, extension: Extension) -> None:
        source = Path(extension.sources[0])
        stamp, code = source.read_text("utf-8").split("\n", 1)  # Cython knows its files by line 1
        if not checked and not code.startswith(LEVEL_MACRO):
            source.write_text(f"{stamp}\n{LEVEL_MACRO}{C_FUNCTION.sub(with_level, code)}", "utf-8")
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
                "emit_code_comments": checked,
                "boundscheck": checked,
                "initializedcheck": checked,
                "wraparound": False,
                "cdivision": True,
            },
        ),
        cmdclass={"build_ext": BuildExtensions},
        options={"build": {"build_base": folder}, "build_ext": {"parallel": os.cpu_count()}},
    )

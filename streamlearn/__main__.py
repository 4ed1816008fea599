"""`python -m streamlearn` runs the demo, and with arguments it is the `streamlearn` command."""

import sys

if __name__ == "__main__":
    if sys.argv[1:]:
        from streamlearn import _command

        sys.exit(_command.main())
    from streamlearn import _demo

    _demo.main()

"""`python -m streamlearn` runs the demo."""

from streamlearn._demo import main

if __name__ == "__main__":
    main()

"""`python -m covey`, for when the `covey` script is not on the PATH."""

from covey.cli import main

if __name__ == "__main__":
    main()

import gc
import sys


def main() -> None:
    # Imports make no garbage, and looking for it, then and at exit, is a tenth of a short command.
    gc.disable()
    from oxkit import cli
    from oxy.commands import declare

    app = declare(next((word for word in sys.argv[1:] if word != "--json"), None))
    gc.freeze()
    gc.enable()
    cli.main(app)


if __name__ == "__main__":
    main()

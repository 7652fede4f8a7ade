from oxkit import cli
from oxy.commands import app


def main() -> None:
    cli.main(app)


if __name__ == "__main__":
    main()

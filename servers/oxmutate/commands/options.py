"""Options that several commands take."""

from typing import Annotated

from oxkit import Option

ReportDir = Annotated[str, Option("The report folder.", metavar="DIR", setting=True)]
ReportFile = Annotated[
    str | None,
    Option("The report to read, ours or Stryker's; else the report folder's.", metavar="FILE", setting=True),
]
Break = Annotated[
    float | None,
    Option("Exit 1 if the score is under this.", metavar="SCORE", minimum=0, maximum=100, setting=True),
]

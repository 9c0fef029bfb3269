"""`fleetlens inspect`: what was read, and how."""

from argparse import Namespace
from dataclasses import asdict

from fleetlens_app.cli.arguments import source_of
from fleetlens_app.cli.commands.output import Output, table


def run(arguments: Namespace) -> Output:
    receipt = source_of(arguments).read().receipt
    return Output(table(receipt.lines()), asdict(receipt))

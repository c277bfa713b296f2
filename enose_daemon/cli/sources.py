"""The flags for reading files."""

import argparse
from dataclasses import fields
from typing import get_args

from enose_daemon.files import ReadOptions
from enose_daemon.files.options import flag


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files")
    for option in fields(ReadOptions):
        kind, choices = get_args(option.type)[0], option.metadata.get("choices")
        metavar = None if choices else "TEXT" if kind is str else "N"
        group.add_argument(flag(option.name), type=kind, choices=choices, metavar=metavar, help=option.metadata["help"])


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{option.name: getattr(args, option.name) for option in fields(ReadOptions)})

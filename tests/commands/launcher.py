"""Reads lines of "DELAY SIGNAL COMMAND;COMMAND", runs the commands in a child, and signals it after the delay."""

import os
import select
import signal
import sys
import time

import pandas  # noqa: F401
import scipy.fft  # noqa: F401
import torch._dynamo
import torch.utils.tensorboard  # noqa: F401
from librosa.filters import mel  # noqa: F401

from dcase_asd.__main__ import main
from dcase_asd.cli import app  # noqa: F401
from dcase_asd.commands import (
    package,  # noqa: F401
    run,  # noqa: F401
)
from dcase_asd.networks.training import (
    inference,  # noqa: F401
    loop,
    side_by_side,  # noqa: F401
)


def child(commands):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open("errors.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    loop.SECONDS_BETWEEN_CHECKPOINTS = 0.15
    for command in commands.split(";"):
        sys.argv = ["dcase-asd", *command.split()]
        try:
            main()
        except SystemExit as stopped:
            if stopped.code:
                return stopped.code
    return 0


for line in sys.stdin:
    delay, sign, commands = line.split(maxsplit=2)
    ended, held_by_child = os.pipe()
    start = time.monotonic()
    if (process := os.fork()) == 0:
        try:
            os._exit(child(commands))
        except KeyboardInterrupt:  # between two commands
            os._exit(130)
    os.close(held_by_child)
    if not select.select([ended], [], [], float(delay))[0]:
        os.kill(process, int(sign))
    print(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), time.monotonic() - start, flush=True)
    os.close(ended)

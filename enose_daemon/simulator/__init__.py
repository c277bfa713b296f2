"""A virtual board on a pty: synthetic, or replaying recordings."""

from enose_daemon.simulator.chemistry import BEVERAGES, EMPTY, STRENGTHS, UNTAUGHT
from enose_daemon.simulator.printing import SHAPES
from enose_daemon.simulator.replay import Replay
from enose_daemon.simulator.simulator import Simulator
from enose_daemon.simulator.source import Source
from enose_daemon.simulator.synthetic import Synthetic

__all__ = ["BEVERAGES", "EMPTY", "SHAPES", "STRENGTHS", "UNTAUGHT", "Replay", "Simulator", "Source", "Synthetic"]

"""`python -m enose_daemon` is the `enose` command."""

from enose_daemon.cli import main

raise SystemExit(main())

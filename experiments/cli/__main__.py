import sys

from swarm.experiments.cli import main

sys.exit(main())

from .authoring.checking import check_scenario as check_scenario
from .comparison.comparing import compare as compare
from .comparison.tables import tables as tables
from .evaluating import evaluate as evaluate
from .evaluating import trajectories as trajectories
from .training.train import resume as resume
from .training.train import train as train
from .watching.watch import watch as watch

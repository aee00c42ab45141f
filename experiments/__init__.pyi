from .authoring.checking import check_scenario as check_scenario
from .comparison.comparing import compare as compare
from .evaluating import evaluate as evaluate
from .training.train import resume as resume
from .training.train import train as train
from .watching.watch import watch as watch

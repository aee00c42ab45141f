from .checking import check_scenario as check_scenario
from .comparison.comparing import compare as compare
from .evaluation import evaluate as evaluate
from .training import resume as resume
from .training import train as train
from .watching import watch as watch

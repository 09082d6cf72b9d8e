from symbayes.algebra.nodes import SampleMax as SampleMax
from symbayes.algebra.nodes import SampleMin as SampleMin
from symbayes.derivation.derivation import Derivation as Derivation
from symbayes.distributions.compound import *
from symbayes.distributions.family import Distribution as Distribution
from symbayes.distributions.scalar import *
from symbayes.distributions.vector import *
from symbayes.documents.document import Document as Document
from symbayes.documents.figures import plot as plot
from symbayes.documents.figures import plot_approximation as plot_approximation
from symbayes.documents.figures import plot_interval as plot_interval
from symbayes.documents.figures import plot_joint as plot_joint
from symbayes.documents.figures import plot_update as plot_update
from symbayes.documents.sheets import write_sheets as write_sheets
from symbayes.errors import CheckFailed as CheckFailed
from symbayes.errors import DoesNotExist as DoesNotExist
from symbayes.errors import ModelError as ModelError
from symbayes.errors import NoClosedForm as NoClosedForm
from symbayes.errors import SymbayesError as SymbayesError
from symbayes.model import Model as Model
from symbayes.notes.verify import verify as verify
from symbayes.numeric.verdict import Verdict as Verdict
from symbayes.questions.assessment import assess as assess
from symbayes.questions.entropy import entropy as entropy
from symbayes.questions.entropy import kl_divergence as kl_divergence
from symbayes.questions.hypotheses import bayes_filter as bayes_filter
from symbayes.questions.hypotheses import bayes_rule as bayes_rule
from symbayes.questions.max_entropy import max_entropy as max_entropy
from symbayes.render.style import Style as Style

__version__: str

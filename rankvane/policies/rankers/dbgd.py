from rankvane.interleaving.mixing import Method
from rankvane.policies.rankers.duelling import Duelling


class Dbgd(Duelling, tag="dbgd", frozen=True):
    """Duelling bandit gradient descent (Yue and Joachims 2009): step towards a challenger that wins its duel."""

    interleaving: Method = "team_draft"

    @property
    def method(self) -> Method:
        return self.interleaving

"""Every policy. Settings, the OpenAPI document, the simulator and the shared policy tests all read this."""

from typing import get_args

from rankvane.policies.epsilon_greedy import EpsilonGreedy
from rankvane.policies.exp3 import Exp3
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.rankers.cps import Cps
from rankvane.policies.rankers.dbgd import Dbgd
from rankvane.policies.rankers.linear import Linear
from rankvane.policies.rankers.mgd import Mgd
from rankvane.policies.rankers.pdgd import Pdgd
from rankvane.policies.rankers.ridge import Ridge
from rankvane.policies.supplied import Supplied
from rankvane.policies.thompson import Thompson
from rankvane.policies.ucb import Ucb

SinglePolicy = (
    Thompson | Ucb | EpsilonGreedy | Exp3 | Incoming | Random | Supplied | Linear | Dbgd | Mgd | Cps | Pdgd | Ridge
)
POLICY_NAMES = [str(policy.__struct_config__.tag) for policy in get_args(SinglePolicy)]

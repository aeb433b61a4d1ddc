"""Explorers and click models. Pure: arrays in, arrays out, with the randomness passed in."""

from typing import get_args

from rankvane.policies.epsilon_greedy import EpsilonGreedy
from rankvane.policies.incoming import Incoming
from rankvane.policies.random import Random
from rankvane.policies.thompson import Thompson
from rankvane.policies.ucb import Ucb

# The registry. Settings, the OpenAPI document, the simulator and the shared policy tests all read it.
AnyPolicy = Thompson | Ucb | EpsilonGreedy | Incoming | Random
POLICY_NAMES = [str(policy.__struct_config__.tag) for policy in get_args(AnyPolicy)]

"""The learner process, which is the only writer of learned state."""

"""What the learner does beside learning: archiving, erasing, experiments and charts."""

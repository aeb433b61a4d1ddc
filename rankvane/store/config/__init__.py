"""What all shards share: settings, experiments, erasures and stories."""

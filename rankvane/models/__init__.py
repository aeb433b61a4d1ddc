"""Each model in one place: how it predicts, learns, is stored and is explained."""

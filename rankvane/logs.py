import logging


def start_logging() -> None:
    """Log to standard error, in the one format that all of Rankvane's processes use."""
    logging.basicConfig(format="%(asctime)s [%(process)d] %(levelname)s %(message)s")
    logging.getLogger("rankvane").setLevel(logging.INFO)

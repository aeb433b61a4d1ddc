import logging


def start_logging() -> None:
    """One format on standard error for all of Rankvane's processes."""
    logging.basicConfig(format="%(asctime)s [%(process)d] %(levelname)s %(message)s")
    logging.getLogger("rankvane").setLevel(logging.INFO)

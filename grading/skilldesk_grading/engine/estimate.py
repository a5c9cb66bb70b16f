"""What trials will cost."""

from skilldesk_grading.summary.estimate import Costs

__all__ = ["Costs"]

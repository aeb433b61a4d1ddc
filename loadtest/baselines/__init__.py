"""What Rankvane is measured against."""

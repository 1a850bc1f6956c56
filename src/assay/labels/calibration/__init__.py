"""Testing judges: agreement, calibration against gold labels, bias probes and drift."""

"""The one scoring pipeline. A run, a calibration, a probe and a production audit differ only in their cases."""

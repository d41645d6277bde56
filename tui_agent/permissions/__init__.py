"""Rules, shell analysis and the gate."""

"""The simulated BMCs, with the faults of real firmware behind switches."""

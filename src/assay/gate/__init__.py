"""The verdict as a pure function of a policy, scores and the judges' qualifications."""

"""Simulation of the degree of intimate contact (DIC) between a tape and a rigid plate."""

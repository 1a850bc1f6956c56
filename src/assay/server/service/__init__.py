"""What a team shares through one server: users, the audit log, jobs, waivers and status checks."""

"""Many runs from one file.

1. `plan` reads the file into jobs, and finds the first stages that they share.
2. `runner` checks every job, notes the plan in the folder's `index`, and picks the jobs that are not done.
3. `processes` gives each a process and a device, as far as `slots` allows.
4. `job` trains and evaluates one.
"""

"""What no paper owns: environments, replay, run folders, evaluation and the command-line tools."""

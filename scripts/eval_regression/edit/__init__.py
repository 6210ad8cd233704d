"""What a target reaches, the parts in which two versions differ, and which of those a trial saw."""

"""Did the edit break anything?"""

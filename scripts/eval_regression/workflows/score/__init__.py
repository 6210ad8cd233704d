"""How good is this one version?"""

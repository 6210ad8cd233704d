"""Which lines does no eval guard?"""

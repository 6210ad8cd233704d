"""Which lines broke it?"""

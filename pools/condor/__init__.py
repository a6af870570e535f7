"""The one door to HTCondor: nothing else imports its bindings, and nothing here imports Django.

`child.Reader` runs the functions of `operations` in a child process, against one of the three
sources: a live pool, dump files or the sample pool.
"""

"""The preconditions and output shapes of TensorFlow's ops, as pure functions.

A rule takes a `Constraints` and the op's arguments, under the op's own names. It records what it
needs, and returns the output's shape, or a list of shapes if there are several. Once
`need.failed` holds anything, what it returns means nothing.

A parameter's annotation says what stands in for the argument; `common` lists them. Any size may be
a `Term`, and so may any shape or list of sizes, if even its length is unknown.
"""

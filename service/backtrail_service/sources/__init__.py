"""Where logs are.

Reader modules declare `Root`s. `resolve` turns those, a caller's config and any explicit paths into
`Source`s, and `listing` finds the files in one. Nothing here knows what the files mean.
"""

"""Withholds any file that holds a private key, whatever it is called."""

vfs_calls = ["open"]

def pre_vfs(ctx):
    if ctx.vfs.is_file(ctx.path) and "PRIVATE KEY-----" in ctx.vfs.read(ctx.path, limit = 1 << 20):
        return deny("it holds a private key")

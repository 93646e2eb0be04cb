"""Lets a session send 64 KiB in all. The request that goes over is the last."""

BUDGET = 64 * 1024

def pre_network(ctx):
    if ctx.count("sent") >= BUDGET:
        return deny("this session has sent its %d bytes" % BUDGET)

def post_network(ctx):
    ctx.count("sent", ctx.bytes_sent)

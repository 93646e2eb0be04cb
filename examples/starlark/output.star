"""Caps what a line prints. One that failed may say more, since that is what the agent needs to read."""

def post_execute(ctx):
    return limit(max_lines = 20 if ctx.exit_code == 0 else 200)

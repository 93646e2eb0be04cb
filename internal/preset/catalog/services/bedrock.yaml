# Amazon Bedrock. Whatever runs inside can read the AWS login.
own: ~/.aws
moved: {~/.aws/config: $AWS_CONFIG_FILE, ~/.aws/credentials: $AWS_SHARED_CREDENTIALS_FILE}
copy: [~/.aws/config, ~/.aws/credentials, ~/.aws/sso/cache/*.json]
variables: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_BEARER_TOKEN_BEDROCK]
hosts:
  - bedrock-runtime.$AWS_REGION.amazonaws.com:443
  - bedrock.$AWS_REGION.amazonaws.com:443
  - sts.$AWS_REGION.amazonaws.com:443
  - portal.sso.$AWS_REGION.amazonaws.com:443
  - oidc.$AWS_REGION.amazonaws.com:443
  - $ANTHROPIC_BEDROCK_BASE_URL
defaults:
  AWS_REGION: [~/.claude/settings.json#env.AWS_REGION, $AWS_DEFAULT_REGION, us-east-1]

# Microsoft Foundry. Whatever runs inside can read the Azure login.
own: ~/.azure
moved: {~/.azure: $AZURE_CONFIG_DIR}
copy: [~/.azure/azureProfile.json, ~/.azure/msal_token_cache.json]
variables: [ANTHROPIC_FOUNDRY_API_KEY, AZURE_CLIENT_SECRET]
hosts: [login.microsoftonline.com:443, $ANTHROPIC_FOUNDRY_RESOURCE.services.ai.azure.com:443, $ANTHROPIC_FOUNDRY_BASE_URL]
defaults:
  ANTHROPIC_FOUNDRY_RESOURCE: ~/.claude/settings.json#env.ANTHROPIC_FOUNDRY_RESOURCE

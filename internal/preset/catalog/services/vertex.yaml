# Google's Vertex AI. Whatever runs inside can read the application default credentials.
own: ~/.config/gcloud
moved:
  ~/.config/gcloud: $CLOUDSDK_CONFIG
  ~/.config/gcloud/application_default_credentials.json: $GOOGLE_APPLICATION_CREDENTIALS
copy: ~/.config/gcloud/application_default_credentials.json
accounts:
  - hosts: [aiplatform.googleapis.com:443, $GOOGLE_CLOUD_LOCATION-aiplatform.googleapis.com:443]
    variables: GOOGLE_API_KEY
    open_if: "yes" # Its usual login is a file that is copied in.
hosts:
  - aiplatform.googleapis.com:443
  - $CLOUD_ML_REGION-aiplatform.googleapis.com:443
  - $GOOGLE_CLOUD_LOCATION-aiplatform.googleapis.com:443
  - oauth2.googleapis.com:443
  - www.googleapis.com:443
  - $ANTHROPIC_VERTEX_BASE_URL
defaults:
  CLOUD_ML_REGION: [~/.claude/settings.json#env.CLOUD_ML_REGION, us-east5]

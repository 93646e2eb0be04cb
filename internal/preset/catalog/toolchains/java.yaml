toolchain: java
show: $JAVA_HOME
managers: [$SDKMAN_DIR/candidates, ~/.sdkman/candidates, ~/.jenv]
variables: JAVA_HOME
env: {GRADLE_USER_HOME: $CACHE/gradle}

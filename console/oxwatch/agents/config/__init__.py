"""The machinery with which adapters read and edit their clients' settings. The hook never imports it."""

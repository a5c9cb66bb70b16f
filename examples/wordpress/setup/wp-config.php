<?php
define('DB_NAME', 'site');
define('DB_USER', 'site');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . getenv('WORDPRESS_FOLDER') . '/db.sock');
define('DB_CHARSET', 'utf8mb4');
$table_prefix = 'wp_';

define('WP_HOME', getenv('WORDPRESS_V1'));
define('WP_SITEURL', WP_HOME);
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
// An agent is logged in as the administrator, who could otherwise write PHP and so run commands.
define('DISALLOW_FILE_MODS', true);
define('DISALLOW_FILE_EDIT', true);

require_once ABSPATH . 'wp-settings.php';

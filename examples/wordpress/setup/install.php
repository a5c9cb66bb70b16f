<?php
// Installs WordPress with the theme in $argv[1], and fills it from posts.json.
define('WP_INSTALLING', true);
define('WP_DEFAULT_THEME', $argv[1]);
$_SERVER['HTTP_HOST'] = substr(getenv('WORDPRESS_V1'), strlen('http://'));
require getenv('WORDPRESS_FOLDER') . '/www/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

$admin = wp_install(
    'Plot Nine', getenv('WORDPRESS_USER'), 'admin@example.invalid', false, '',
    getenv('WORDPRESS_PASSWORD')
)['user_id'];
foreach (get_posts(['post_type' => ['post', 'page'], 'post_status' => 'any']) as $sample) {
    wp_delete_post($sample->ID, true);
}
update_option('blogdescription', 'Notes from a vegetable garden');
update_option('admin_email_lifespan', PHP_INT_MAX); // Or a login may stop to ask about the address.
$wp_rewrite->set_permalink_structure('/%postname%/');
create_initial_taxonomies(); // Again, so that categories get addresses of that form too.

foreach (json_decode(file_get_contents(__DIR__ . '/posts.json'), true) as $entry) {
    $content = "<p>{$entry['text']}</p>";
    foreach ($entry['facts'] ?? [] as $label => $value) {
        $content .= "\n<p><b>$label:</b> $value</p>";
    }
    wp_insert_post([
        'post_type' => $entry['type'] ?? 'post',
        'post_status' => $entry['status'] ?? 'publish',
        'post_title' => $entry['title'],
        'post_date' => "{$entry['date']} 09:00:00",
        'post_author' => $admin,
        'post_content' => $content,
        'post_category' => isset($entry['category']) ? [wp_create_category($entry['category'])] : [],
    ]) or exit(1);
}
flush_rewrite_rules();

from django.urls import path

from portal.guides import views

urlpatterns = [
    path("pool/", views.connect_pool, name="connect-pool"),
    path("pool/<int:pk>/", views.pool_guide, name="pool-guide"),
    path("pool/<int:pk>/settings/", views.pool_settings, name="pool-guide-settings"),
    path("queue/", views.first_queue, name="first-queue"),
    path("queue/<int:pk>/", views.queue_guide, name="queue-guide"),
    path("queue/<int:pk>/settings/", views.queue_settings, name="queue-guide-settings"),
    path("queue/<int:pk>/test/", views.send_test_pilot, name="send-test-pilot"),
    path("queue/<int:pk>/demand/", views.queue_demand, name="queue-guide-demand"),
]

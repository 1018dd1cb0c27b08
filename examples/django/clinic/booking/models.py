from django.db import models


class Slot(models.Model):
    starts = models.DateTimeField()
    free = models.BooleanField(default=True)


class Appointment(models.Model):
    slot = models.OneToOneField(Slot, on_delete=models.PROTECT)
    patient = models.CharField(max_length=100)
    booked_at = models.DateTimeField(auto_now_add=True)

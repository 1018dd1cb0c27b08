from datetime import date

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from clinic.booking.models import Appointment, Slot


def free_slots(day: date):
    """List the slots of a day that can still be booked."""
    return Slot.objects.filter(free=True, starts__date=day, starts__gt=timezone.now()).order_by("starts")


@transaction.atomic
def book(slot_id: int, patient: str) -> Appointment:
    """Give a slot to a patient."""
    slot = Slot.objects.get(pk=slot_id)
    if not slot.free:
        raise ValidationError("That slot is taken.")
    slot.free = False
    slot.save()
    return Appointment.objects.create(slot=slot, patient=patient)

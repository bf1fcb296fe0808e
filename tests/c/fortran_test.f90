! The C API, from Fortran. It takes a scratch folder.
program fortran_test
  use iso_c_binding
  implicit none

  interface
    integer(c_int) function ixform_create(location, rank, shape, dtype, options, view) bind(c)
      import
      character(kind=c_char) :: location(*), dtype(*), options(*)
      integer(c_int), value :: rank
      integer(c_int64_t) :: shape(*)
      type(c_ptr) :: view
    end function
    integer(c_int) function ixform_select(view, text, selected) bind(c)
      import
      type(c_ptr), value :: view
      character(kind=c_char) :: text(*)
      type(c_ptr) :: selected
    end function
    integer(c_int) function ixform_read(view, dtype, rank, shape, byte_strides, data) bind(c)
      import
      type(c_ptr), value :: view, data
      character(kind=c_char) :: dtype(*)
      integer(c_int), value :: rank
      integer(c_int64_t) :: shape(*), byte_strides(*)
    end function
    integer(c_int) function ixform_write(view, dtype, rank, shape, byte_strides, data) bind(c)
      import
      type(c_ptr), value :: view, data
      character(kind=c_char) :: dtype(*)
      integer(c_int), value :: rank
      integer(c_int64_t) :: shape(*), byte_strides(*)
    end function
    type(c_ptr) function ixform_last_error() bind(c)
      import
    end function
    subroutine ixform_free(view) bind(c)
      import
      type(c_ptr), value :: view
    end subroutine
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

  character(*), parameter :: float64 = "float64" // c_null_char
  character(4096) :: folder
  real(c_double), target :: field(4, 6), part(2, 3)
  type(c_ptr) :: whole, selected
  integer :: i

  call get_command_argument(1, folder)
  field = reshape([(real(i, c_double), i = 1, 24)], shape(field))
  call check(ixform_create(trim(folder) // "/field.zarr" // c_null_char, 2, &
                           shape(field, c_int64_t), float64, &
                           '{"chunks": [3, 2], "overwrite": true}' // c_null_char, whole))
  call check(ixform_write(whole, float64, 2, shape(field, c_int64_t), &
                          [1, 4] * c_sizeof(field(1, 1)), c_loc(field)))

  call check(ixform_select(whole, "[1:3, ::2]" // c_null_char, selected))
  call check(ixform_read(selected, float64, 2, shape(part, c_int64_t), &
                         [1, 2] * c_sizeof(part(1, 1)), c_loc(part)))
  if (any(nint(part) /= nint(field(2:3, 1::2)))) error stop "the values differ"
  call ixform_free(selected)

  if (ixform_select(whole, "[4]" // c_null_char, selected) /= 11) error stop "[4] was selected"
  if (c_associated(selected) .or. index(last_error(), "index 4") == 0) error stop "no error is shown"
  call ixform_free(whole)

contains

  function last_error() result(text)
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(ixform_last_error(), letters, [strlen(ixform_last_error())])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == 0) return
    print *, last_error()
    error stop
  end subroutine
end program
